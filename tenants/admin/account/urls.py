"""The pages that come before any city."""

from django.urls import path

from tenants.admin.account import joining, passwords, portal, two_factor

app_name = "account"
urlpatterns = [
    path("code/", two_factor.EnterCode.as_view(), name="code"),
    path("invitation/<token>/", joining.AcceptInvitation.as_view(), name="invitation"),
    path("portal/<token>/", portal.EnterByPortal.as_view(), name="portal"),
    path("password/", passwords.ForgotPassword.as_view(), name="forgot_password"),
    path("password/<uidb64>/<token>/", passwords.NewPassword.as_view(), name="new_password"),
]
