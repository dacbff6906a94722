"""`stadttor worker`: the processes in which send loops and background jobs run.

cluster  starts the processes, watches them and stops them
broker   hands a process a send loop when a delivery is due, and otherwise django-q2's tasks
"""
