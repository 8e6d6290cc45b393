"""From EEG input to trial matrices."""
