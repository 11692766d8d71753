"""The proxy that every link of a system passes. It knows no protocol.

    client ──► read ──► wire ──► aim before ──► conditions ──► write ──► aim after ──► server
                          │                                      │
                  frames, with steps                   each step is recorded

The way back is the same. Once an aim has struck, no link writes a frame until its fault is in effect.
"""
