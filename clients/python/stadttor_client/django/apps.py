from django.apps import AppConfig


class StadttorClientConfig(AppConfig):
    name = "stadttor_client.django"
    label = "stadttor_client"
    verbose_name = "Stadttor"
