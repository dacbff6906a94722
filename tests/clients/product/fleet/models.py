from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models


class Town(models.Model):
    slug = models.SlugField(unique=True)


class Clerk(AbstractBaseUser):
    name = models.CharField(max_length=50, unique=True)
    town = models.ForeignKey(Town, models.CASCADE)

    USERNAME_FIELD = "name"
    objects = BaseUserManager()


class Bike(models.Model):
    town = models.ForeignKey(Town, models.CASCADE)
    number = models.CharField(max_length=50)
    is_rented = models.BooleanField(default=False)
