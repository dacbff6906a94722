"""The API's routes, served below /api/v1/ and /v1/."""

from apikeys.api.keys import ApiKeyViewSet, MeViewSet
from apikeys.api.router import Router

router = Router()
router.register("me", MeViewSet, "me")
router.register("api_keys", ApiKeyViewSet, "api_key")

urlpatterns = router.urls
