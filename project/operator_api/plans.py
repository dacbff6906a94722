"""`plans`. A PUT says how one should be, so it is safe to repeat."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.fields import InputSerializer, ObjectField
from apikeys.operator.views import OperatorViewSet
from tenants.models import Plan
from tenants.provisioning import put_plan


class PlanChangeSerializer(InputSerializer):
    includes_api = serializers.BooleanField(required=False, help_text="True for a new plan.")
    rate_limit = serializers.IntegerField(required=False, help_text="Requests per minute and key; 6000 for a new plan.")
    products = serializers.ListField(
        child=serializers.CharField(), required=False, allow_null=True, help_text="Null, as for a new plan, means all."
    )

    most_items = {"products": 200}


class PlanSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="name")
    object = ObjectField("plan")
    name = serializers.CharField()
    includes_api = serializers.BooleanField()
    rate_limit = serializers.IntegerField()
    products = serializers.ListField(child=serializers.CharField(), allow_null=True, help_text="Null means all.")


class PlanViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, OperatorViewSet[Plan]):
    """The plans, by name."""

    serializer_class = PlanSerializer
    ordering = ("name",)
    lookup_field = lookup_url_kwarg = "name"
    lookup_value_regex = ".+"  # a name may have a slash in it

    def get_queryset(self) -> QuerySet[Plan]:
        return Plan.objects.all()

    @extend_schema(request=PlanChangeSerializer, responses={200: PlanSerializer, 201: PlanSerializer})
    def update(self, request: Request, name: str) -> Response:
        """Create or change a plan. Fields left out stay. A change holds at once for every city on the plan."""
        plan, is_new = put_plan(name, actor=self.caller.actor, **self.validated(PlanChangeSerializer))
        return Response(PlanSerializer(plan).data, 201 if is_new else 200)
