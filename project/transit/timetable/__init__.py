"""The timetable: its versions, the times of its trips, and changes to it."""
