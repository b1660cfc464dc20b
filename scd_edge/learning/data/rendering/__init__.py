"""Labelled scenes and whole days, made with Mitsuba 3.

    materials, shapes -> things, places     what is there, as triangles
    tracing -> stage                        what a camera sees of it, with a layer for each light
    shots, lighting                         the layers on disk, and mixed into a picture
    pairs, days -> folder                   what `scd render` writes

Reading and lighting what was rendered needs no Mitsuba.
"""
