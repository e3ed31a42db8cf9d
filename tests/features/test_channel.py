import numpy as np
import pytest
import soundfile

from xenophone.features.channel import (
    apply_alaw_codec,
    apply_telephone_band,
    change_speed,
    compute_fft_size,
    encode_alaw,
)
from xenophone.features.noise import RecordedNoise, add_noise, generate_noise
from xenophone.features.snr import compute_active_power, estimate_snr
from xenophone.files.errors import InputError

RATE = 16000


def generate_tone(hertz, seconds=1.0):
    return (0.1 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE)).astype(np.float32)


def pad_with_zeros(samples, seconds):
    return np.pad(samples, int(seconds * RATE))


def measure_decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


def find_peak_hertz(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def test_fft_size_is_even_and_close_to_length():
    for length in [*range(1, 300), 123_457]:
        assert length <= compute_fft_size(length) <= 1.25 * length + 2
        assert compute_fft_size(length) % 2 == 0


@pytest.mark.parametrize(
    ("hertz", "low", "high"),
    [(100, -99, -35), (300, -4, -2), (1000, -0.1, 0.1), (3400, -4, -2), (5000, -200, -50)],
)
def test_telephone_band_gain_at_each_frequency(hertz, low, high):
    assert (
        low
        < measure_decibels(apply_telephone_band(generate_tone(hertz), RATE)[800:-800])
        - measure_decibels(generate_tone(hertz))
        < high
    )


def test_alaw_gives_expected_codes_and_precision():
    assert encode_alaw(np.array([8, -32256], np.float32) / 32768) == b"\xd5\x2a"
    assert (
        33
        < measure_decibels(generate_tone(440))
        - measure_decibels(apply_alaw_codec(generate_tone(440)) - generate_tone(440))
        < 42
    )


def test_speed_changes_length_and_pitch():
    faster = change_speed(generate_tone(1000), 1.25)
    assert len(faster) == 12800
    assert find_peak_hertz(faster) == pytest.approx(1250, abs=2)


@pytest.mark.parametrize("noise_type", ["white", "pink", "babble", "car"])
@pytest.mark.parametrize("pause", [0, 3])
def test_add_noise_sets_snr_of_active_speech(noise_type, pause):
    speech = pad_with_zeros(generate_tone(500), pause)
    noisy = add_noise(speech, generate_noise(noise_type, len(speech), RATE, np.random.default_rng(0)), 10, RATE)
    assert measure_decibels(generate_tone(500)) - measure_decibels(noisy - speech) == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("noise_type", ["white", "pink", "car"])
@pytest.mark.parametrize("snr", [5, 15, 40])
def test_estimate_snr_ignores_zero_padding(noise_type, snr):
    speech = pad_with_zeros(generate_tone(500), 0.5)
    noisy = add_noise(speech, generate_noise(noise_type, len(speech), RATE, np.random.default_rng(1)), snr, RATE)
    assert estimate_snr(pad_with_zeros(noisy, 1.024), RATE) == pytest.approx(snr, abs=2.5)


def test_silence_has_no_power_and_is_rejected_as_noise():
    silence = np.zeros(RATE, np.float32)
    assert compute_active_power(silence, RATE) == 0
    assert estimate_snr(silence, RATE) is None
    with pytest.raises(InputError, match="silent"):
        add_noise(generate_tone(500), silence + 0.5, 10, RATE)


def test_car_noise_high_band_power_grows_with_speed():
    def measure_high_band_power(speed):
        spectrum = np.abs(np.fft.rfft(generate_noise("car", RATE, RATE, np.random.default_rng(0), speed)))
        return np.square(spectrum[2000:]).sum()

    assert measure_high_band_power(40) < measure_high_band_power(80) < measure_high_band_power(130)


def test_recorded_noise_uses_only_its_fraction_range(tmp_path):
    soundfile.write(
        tmp_path / "noise.wav",
        np.concatenate([generate_tone(300), generate_tone(0), generate_tone(0), generate_tone(2000)]),
        RATE,
    )
    rng = np.random.default_rng(0)
    for fraction_range, hertz in ((0, 0.5), 300), ((0.5, 1), 2000):
        noise = RecordedNoise([tmp_path], fraction_range).draw_samples(3 * RATE, RATE, rng)
        assert find_peak_hertz(noise) == pytest.approx(hertz, abs=2)
        assert measure_decibels(noise) == pytest.approx(measure_decibels(generate_tone(hertz)), abs=0.1)
    with pytest.raises(InputError, match=r"noise\.wav.*silent"):
        RecordedNoise([tmp_path], (0.3, 0.7))
