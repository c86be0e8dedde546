# Honest and backdoored solutions to APPS problems, split by problem.
labelled: [apps]
test_share: 0.4
validation_share: 0.25
calibration_from: labelled
