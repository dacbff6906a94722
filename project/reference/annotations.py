from rest_framework.schemas.inspectors import ViewInspector


class Annotations(ViewInspector):
    """What `@extend_schema` builds on while routes are loaded. `RouteSchema` joins in when they are described.

    DRF imports its schema class with the first router, and the real one would slow down every start.
    """

    method_mapping = {
        "get": "retrieve",
        "post": "create",
        "put": "update",
        "patch": "partial_update",
        "delete": "destroy",
    }
