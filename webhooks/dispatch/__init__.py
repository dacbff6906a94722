"""The send loop. The delivery table is its queue, and it knows destinations only by their interface.

loop         runs the steps below in rounds, until nothing is due
  alarm      ends its wait when a sender has finished
finding      which endpoints to ask the database about
claiming     the statements that find the due ones, and lease them
holdings     the leased endpoints: when to record, renew or give up
fairness     chooses among the due ones, so that cities take turns
loading      reads their next deliveries, and decides anew which may be sent
  rows       the statements that read them
  choosing   which come next for an endpoint with an order, a rate or batches
  line       an ordered endpoint's deliveries, in the order of the feed
  batching   which of them share a request
queues       holds a leased endpoint's deliveries for its sender threads
attempts     hands deliveries to the destination, and notes the outcome
scheduling   the policy: how many requests at once, how much to load, and not before when
disabling    for a receiver that is gone, and a line that cannot go on
recording    writes the outcomes back, and when the endpoint is next due

wakeups      how the rest of the product tells the loop of new work
withdrawals  makes a change of access wait for what the loop has already loaded
lifecycle    stopping, and sitting out a database outage
"""
