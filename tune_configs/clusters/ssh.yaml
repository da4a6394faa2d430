# Linux machines that you reach by SSH. Each needs rsync, and a python3 with venv, from 3.11 on.
# Ray needs exactly the same Python version on all. `ray monitor` shows why a worker is missing.
# Copy this file, fill in what is in capitals, and run `ray up` from the root of your clone.
# docs/guides/cluster.md takes you through it.
cluster_name: rbm-sweep

provider:
  type: local
  head_ip: HEAD_IP
  worker_ips: [WORKER_IP]

auth:
  ssh_user: USER
  # Every machine must accept this key. Ray copies it to the head, which starts the workers.
  ssh_private_key: ~/.ssh/KEY

file_mounts:
  ~/rbm-sweep/source: .
rsync_exclude: [".git", ".venv", "runs", "__pycache__", ".*_cache"]

setup_commands:
  - test -f ~/rbm-sweep/source/constraints.txt || { echo "Run ray up from the root of the clone."; exit 1; }
  - test -x ~/rbm-sweep/venv/bin/python || python3 -m venv ~/rbm-sweep/venv
  # The extra index has the CPU build of torch. For GPUs, leave it out.
  - >-
    cd ~/rbm-sweep/source && ../venv/bin/python -m pip install --quiet --constraint constraints.txt
    --extra-index-url https://download.pytorch.org/whl/cpu '.[cluster]'
  # The commands below, and the scripts of `ray submit`, take their PATH from ~/.bashrc.
  - grep -qs rbm-sweep/venv ~/.bashrc || echo 'PATH=~/rbm-sweep/venv/bin:$PATH' >> ~/.bashrc

# `ray stop` ends every Ray process of this user on the machine.
# `start_ray start` is `ray start`, with time limits that a busy machine can meet.
head_start_ray_commands:
  - ray stop
  # RBM_SWEEP_RUNS is where sweep folders go: a folder that all the machines mount, or an s3:// URI.
  # Ray's newer autoscaler starts no workers on a fixed list of machines, so it is turned off.
  - >-
    RBM_SWEEP_RUNS='SHARED_FOLDER' RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL=off
    python -P -m sweeps.cluster.start_ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - python -P -m sweeps.cluster.start_ray start --address=$RAY_HEAD_IP:6379
