# Reading comprehension starter: synthetic stories about where things went.
task: reading
data: {sample: 2000}
