from django.urls import path

from project.sso import admin, views  # noqa: F401 (`admin` registers its pages)

app_name = "sso"
urlpatterns = [
    path("", views.FindCity.as_view(), name="find"),
    path("city/<slug:slug>/", views.Start.as_view(), name="start"),
    path("invitation/<token>/", views.accept_invitation, name="invitation"),
    path("callback/<uuid:city_id>/", views.Callback.as_view(), name="callback"),
]
