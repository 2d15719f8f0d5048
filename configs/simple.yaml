# A task of your own in a few lines, from my_task.py.
episodes: 1000
env: {class: my_task.py:MyTask}
behavior: uniform
