"""Every route. `serve_api` answers those of the two APIs before the middleware that only browsers need."""

from django.urls import include, path, re_path
from django.views.generic import RedirectView

from project import products
from project.reference.views import operator_reference_page, reference_page
from project.sdk import sdk_package
from tenants import branding
from tenants.admin.sites import city_site, operator_site

products.load_admin_pages()

urlpatterns = [
    re_path(r"^(?:api/)?v1(?:/|\Z)", include(("project.api", "api"))),
    re_path(r"^api/operator/v1(?:/|\Z)", include(("project.operator_api.urls", "operator_api"))),
    re_path(r"^api/docs/?$", reference_page, name="api_docs"),
    re_path(r"^api/operator/docs/?$", operator_reference_page, name="operator_api_docs"),
    path("api/sdk.tgz", sdk_package, name="sdk"),
    path("logo", branding.logo, name="logo"),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("account/", include("tenants.admin.account.urls")),
    path("mail/", include("webhooks.admin.recipient_pages")),
    path("sso/", include("project.sso.urls")),
    city_site.resolver,  # /admin/, and /admin/city/<slug>/ for each city
    path("operator/", operator_site.urls),
]
