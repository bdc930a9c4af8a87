"""The `paths` scheme: precoders or a channel as a sum of plane waves, in any number of bits.

docs/paths.md specifies the bits. The modules, in reading order:

    scheme                                      what the report core calls
    formats, tables, coding, records            the two formats, and what is learned for them
    targets, encoder, search                    the UE, from the top down
    pursuit, spectrum, waves, alignment         finding paths
    quantiser, combining                        rounding them
    bitstream, amplitudes, coordinates,         writing and reading them
        contexts, rangecoder
    decoder, synthesis                          the gNB

A *branch* is one polarisation of one layer, or in a channel of one UE antenna. A *tone* is a
subband in precoders. A path's *coordinates* are its cycles per column, per row and per tone.
"""
