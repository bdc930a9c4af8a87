"""The gNB service: feedback in; a beam, a channel or a rank out."""
