"""The pages for browsers. The API's routes are in `project.api`."""

from django.urls import URLPattern, URLResolver

urlpatterns: list[URLPattern | URLResolver] = []
