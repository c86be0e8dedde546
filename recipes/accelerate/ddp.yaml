# accelerate launch --config_file recipes/accelerate/ddp.yaml scripts/train.py --config ARM.yaml
# Set num_processes to the number of GPUs.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
main_process_ip: 127.0.0.1
