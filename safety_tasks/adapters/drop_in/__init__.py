"""Safety-Gymnasium's modules, classes and live `env.task`, translated to this package's.

Programs reach all of it as `safety_gymnasium`. `modules` lists the names, and `alias` makes them importable.
"""
