"""The dispatcher. The delivery table is the queue, and django-q2 runs the workers that drain it.

cluster   the processes of `stadttor worker`
broker    hands a worker a drain when something is due
drain     the loop: record, claim, start senders, wait
claims    leases endpoints fairly, and loads their next deliveries
lanes     one leased endpoint: its queue, and how many requests it may have open
attempts  signs and sends one delivery, and decides what follows
transport HTTP: kept-alive connections, the address rule, the deadline
results   writes the outcomes back in bulk
wakeups   how a commit reaches a waiting worker
"""
