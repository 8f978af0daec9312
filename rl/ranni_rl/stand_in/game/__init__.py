"""A small game written from Elden Ring's published rules, at 60 frames a second.

It is what fitted models and policies are tested against, so they may not import it, nor it them.
"""
