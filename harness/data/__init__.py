"""What an app has stored, read so that it can be found again after a migration has changed its format.

A sweep's recovery starts Python on this for each state, so it imports only the standard library.
"""
