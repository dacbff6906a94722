from django.db import models


class Session(models.Model):
    data = models.JSONField()
