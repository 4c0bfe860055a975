"""From samples to fixations, and from two eyes to one."""
