"""The fault trial on several hosts, each a network namespace.

sandbox  starts the trial in namespaces of its own, which end with it
network  the hosts, their links, clocks and disks
site     Stadttor and PostgreSQL on those hosts
faults   what goes wrong
trial    the load, the order of things, and the verdict
"""
