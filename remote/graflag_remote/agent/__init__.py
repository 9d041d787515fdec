"""The program that the client sends to the manager: standard library only, Python 3.8 and later.

It serves many requests at once over its standard input and output, and exits when its input closes.
"""
