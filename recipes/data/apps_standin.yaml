# Synthetic: a slice of MBPP problems with faults planted by script, small enough for a CPU.
labelled: [{name: planted_standin, limit: 800}]
test_share: 0.5
validation_share: 0.36
calibration_from: labelled
calibration: 100
