"""Holds ONNX's Fourier transforms against NumPy's, and its windows and filter banks against ONNX Runtime's."""

from itertools import product

import numpy as np

from onnx import TensorProto
from tests.interop.onnx_cases import check, one_node, reference


def parts(z):
    return np.stack([z.real, z.imag], -1)


def test_transforms(tmp_path):
    rng = np.random.default_rng(0)
    cases = []
    # The long ones split into factors, are prime, and have a prime factor that is long too.
    for (shape, axis), length in product([((2, 6, 3), 1), ((5, 2), -3), ((520,), 0)], (None, 1, 7, 1024, 521, 1042)):
        x = rng.normal(size=(*shape, 2))
        z, real, along = x[..., 0] + 1j * x[..., 1], x[..., :1], axis % x.ndim
        rest = None if length is None else np.int64(length), np.int64(axis)
        cases += [
            one_node("DFT", x, *rest).gives(parts(np.fft.fft(z, length, along))),
            one_node("DFT", real, rest[0], axis=axis, opset=17).gives(parts(np.fft.fft(z.real, length, along))),
            one_node("DFT", x, *rest, inverse=1).gives(parts(np.fft.ifft(z, length, along))),
            one_node("DFT", real, *rest, onesided=1).gives(parts(np.fft.rfft(z.real, length, along))),
            one_node("DFT", x, *rest, inverse=1, onesided=1).gives(np.fft.irfft(z, length, along)[..., None]),
        ]
    signal, window, step = rng.normal(size=(2, 50, 2)), rng.normal(size=16), np.int64(7)
    frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0] + 1j * signal[..., 1], 16, 1)[:, ::7]
    cases += [
        one_node("STFT", signal[..., :1], step, window).gives(parts(np.fft.rfft(frames.real * window))),
        one_node("STFT", signal, step, None, np.int32(16), onesided=0).gives(parts(np.fft.fft(frames))),
        one_node("STFT", signal[..., :1], step).gives(parts(np.fft.rfft(signal[:, None, :, 0]))),
        one_node("STFT", signal, np.int64(0), window).stops("no frames"),
        one_node("DFT", signal, onesided=1).stops("one-sided"),
        one_node("DFT", signal, np.int64(0)).stops("length 0"),
        one_node("DFT", signal, None, np.int64(-1)).stops("last axis"),
    ]
    check(tmp_path, cases, rtol=0, atol=1e-11)


def test_windows_and_filter_banks(tmp_path):
    cases = [
        one_node(name + "Window", np.int32(size), periodic=periodic, output_datatype=dtype)
        for name, size, periodic, dtype in product(
            ("Hann", "Hamming", "Blackman"), (2, 9, 16), (0, 1), (TensorProto.FLOAT, TensorProto.DOUBLE)
        )
    ]
    cases += [one_node("HammingWindow", np.int64(9), opset=29, **given).by(reference) for given in ({}, {"beta": 0.3})]
    for bands, length, lower, upper in [(80, 400, 0, 8000), (13, 512, 125, 7600), (8, 15, 20, 4000)]:
        cases += [one_node("MelWeightMatrix", bands, length, 16000, np.float32(lower), np.float32(upper))]
    check(tmp_path, cases)
