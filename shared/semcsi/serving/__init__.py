"""What both services share. A service defines each thing that it does once, as an `Operation`.

    rest, oip       offer the operations in the two protocols
    service         is the FastAPI app: probes, the API key and the OpenAPI docs
    connection      passes a plain POST around FastAPI, unless there is middleware or an access log
    pipeline        admits, reads, runs and answers a request. Short ones run on the event loop
    jobs            runs the others in steps on a few threads, so that they take turns

Single samples that are already waiting are encoded as one batch, and none is held back to fill one.
The UE does that only if it finds at the start that a batch changes no bit of a sample's embedding.
`benchmarks.speed.shortcuts` measures what each departure from a plain FastAPI app buys.
"""
