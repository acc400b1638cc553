"""Where training happens: one unit of work, in this process, in other processes or on Ray.

Workers touch neither the study nor the run folder. All that they know reaches them as a message,
and all that they make comes back as one.
"""
