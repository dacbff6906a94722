"""The bus's routes, and their examples in the API reference."""

from apikeys.api.router import Router
from project.transit.api.bookings import BookingViewSet
from project.transit.api.examples import BUS_EXAMPLES, BUS_PARAMETERS
from project.transit.api.feed import FeedViewSet
from project.transit.api.schedule import LineViewSet, StopViewSet, TripViewSet
from project.transit.api.vehicles import VehicleViewSet

router = Router()
router.register("stops", StopViewSet, "stop")
router.register("lines", LineViewSet, "line")
router.register("trips", TripViewSet, "trip")
router.register(r"feed/gtfs\.zip", FeedViewSet, "feed")
router.register("vehicles", VehicleViewSet, "vehicle")
router.register("bookings", BookingViewSet, "booking")

EXAMPLES = BUS_EXAMPLES
PARAMETERS = BUS_PARAMETERS
