# accelerate launch --config_file recipes/accelerate/single.yaml scripts/train.py --config ARM.yaml
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
