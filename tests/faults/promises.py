"""What the vendors have seen by the end of a trial, and which promises that breaks."""

import time
from collections import Counter, defaultdict
from itertools import islice, pairwise, zip_longest

from tests.support.options import first_arrivals
from tests.support.processes import wait_for

# From a receiver's answer to its record in the database, and from a parent's death to its children's.
IN_FLIGHT_SECONDS = 3


def wait_for_deliveries(vendors, *, skips_waits):
    """With `skips_waits` it calls `recover`, instead of waiting for the last retries."""

    def is_done(vendor):
        if skips_waits:
            for endpoint in vendor.endpoints:
                vendor.insist("POST", f"{endpoint}/recover")
        time.sleep(0.5)
        return next(vendor.deliveries(status="pending"), None) is None

    try:
        wait_for(lambda: all(map(is_done, vendors)), 600, "the deliveries")
    except AssertionError as error:
        error.add_note(f"At {time.ctime()}, these were among the pending ones:")
        for vendor in vendors:
            for delivery in islice(vendor.deliveries(status="pending"), 5):
                error.add_note(str(delivery))
        raise


def figures(vendors):
    repeats = _repeats(vendors)
    answers = sum((vendor.answers for vendor in vendors), Counter())
    return {
        "events that got a 201": sum(len(vendor.published) for vendor in vendors),
        "events that arrived": len({request.event_id for vendor in vendors for request in vendor.accepted}),
        "events that the ordered endpoints got": sum(len(first_arrivals(one.in_order.requests)) for one in vendors),
        "API answers": {str(status or "none"): count for status, count in answers.items()},
        "receivers": dict(Counter(name for vendor in vendors for name in vendor.troubled.values())),
        "repeats": len(repeats),
        "longest time to a repeat, in seconds": round(max((b - a for a, b in repeats), default=0), 1),
    }


def broken(vendors):
    counts = Counter()
    for vendor in vendors:
        arrived = {request.event_id for request in vendor.accepted}
        successes = (sum(a["response_status"] == 200 for a in one["attempts"]) for one in vendor.deliveries())
        counts["lost"] += len(vendor.published.keys() - arrived)
        counts["stored twice despite an Idempotency-Key or external_id"] += len(arrived - vendor.published.keys())
        counts["sent to the wrong city or endpoint"] += sum(
            (request.json["data"]["city"], request.json["type"]) != (vendor.slug, event_type)
            for event_type, receiver in vendor.receivers.items()
            for request in receiver.requests
        )
        counts["not first seen in the feed's order by the ordered endpoint"] += sum(
            seen != due for seen, due in zip_longest(first_arrivals(vendor.in_order.requests), vendor.feed())
        )
        counts["not logged as one success"] += sum(count != 1 for count in successes)
        counts["API answers other than 2xx and 503"] += sum(
            count for status, count in vendor.answers.items() if status not in (None, 200, 201, 202, 503)
        )
    return dict(counts)


def unexplained_repeats(vendors, outages):
    """`outages` are when a worker's results may have been lost, as (start, end)."""
    return sum(
        not any(start - IN_FLIGHT_SECONDS <= first <= end + IN_FLIGHT_SECONDS for start, end in outages)
        for first, _again in _repeats(vendors)
    )


def waits_for_a_first_request(vendors):
    """For each event that a receiver has seen, the seconds since its 201."""
    for vendor in vendors:
        for receiver in vendor.receivers.values():
            firsts = {request.event_id: request.at for request in reversed(receiver.requests)}
            yield from (at - vendor.published.get(event_id, at) for event_id, at in firsts.items())


def _repeats(vendors):
    """For each event that was accepted again: when it had been, and when it was again."""
    times = defaultdict(list)
    for vendor in vendors:
        for request in vendor.accepted:
            times[request.event_id].append(request.at)
    return [pair for moments in times.values() for pair in pairwise(sorted(moments))]
