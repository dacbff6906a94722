"""The pages for browsers. The API's routes are in `project.api`."""

from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from project.reference.views import reference_page
from tenants.admin.sites import city_site, operator_site

admin.autodiscover()

urlpatterns = [
    re_path(r"^api/docs/?$", reference_page, name="api_docs"),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("account/", include("tenants.admin.account.urls")),
    path("admin/", city_site.urls),
    path("operator/", operator_site.urls),
]
