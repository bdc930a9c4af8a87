"""NR CSI reports: a MIMO channel to bits, and those to subband precoders.

`ue` and `gnb` are the two halves. Only `registry` names a scheme, and each scheme declares and
checks its own parameters. The UE's steps, in order:

    inputs, workers                 check the arguments, and share the batch among threads
    preparation, ports              scale, reorder, calibrate and whiten
    estimation                      `denoising`, or `history`, `prediction` and `doppler`
    coders, scheme                  find the eigenmodes once, encode, and decode as the gNB will
    ranks, cqi                      choose the rank, and measure CQI
    framing                         join the rank, a channel's scale and the scheme's bits
"""
