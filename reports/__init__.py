"""What people read about a run: the terminal's text, pictures of samples and the HTML report.

Importing the package loads nothing, so that `status` starts quickly.
"""
