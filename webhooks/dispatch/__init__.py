"""The dispatcher. The delivery table is the queue, and django-q2 runs the workers that drain it.

cluster    the processes of `stadttor worker`; `lifecycle` has what they share
broker     hands a worker a drain when something is due; `wakeups` tells it of a commit
drain      the loop: record, claim, start senders, wait
claims     finds and leases endpoints, in the order that `fairness` gives
batches    loads their next deliveries, and decides access anew
lanes      one leased endpoint: its queue and its senders
attempts   signs and sends one delivery, and decides what follows
transport  HTTP, with `connections`, `deadlines` and `failures`
results    writes the outcomes back in bulk
"""
