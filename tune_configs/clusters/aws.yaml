# A cluster on AWS: a small head that stays up, and spot workers that are added while trials wait.
# Copy this file, fill in what is in capitals, and run `ray up` from the root of your clone.
# It fits Ray's schema, and has never been run on AWS. docs/guides/cluster.md takes you through it.
cluster_name: rbm-sweep
max_workers: 8
upscaling_speed: 1.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: REGION
  # With this, `ray down` only stops the head, and keeps its disk, which holds the MLflow store.
  cache_stopped_nodes: true

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # the head runs each sweep's driver, and no trials
    node_config:
      InstanceType: m7i.xlarge
      ImageId: UBUNTU_24_04_AMI
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 100, VolumeType: gp3}}]
  spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: m7a.4xlarge
      ImageId: UBUNTU_24_04_AMI
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 40, VolumeType: gp3}}]
      # Workers write to the bucket too, but Ray makes a role only for the head (ray-autoscaler-v1).
      # Name a profile that may use the bucket, and allow the head's role iam:PassRole on its role.
      IamInstanceProfile: {Name: WORKER_PROFILE}

file_mounts:
  ~/rbm-sweep/source: .
rsync_exclude: [".git", ".venv", "runs", "__pycache__", ".*_cache"]

setup_commands:
  - test -f ~/rbm-sweep/source/constraints.txt || { echo "Run ray up from the root of the clone."; exit 1; }
  - cloud-init status --wait; sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=300 install -y -qq python3-venv
  - test -x ~/rbm-sweep/venv/bin/python || python3 -m venv ~/rbm-sweep/venv
  # The extra index has the CPU build of torch. For GPUs, leave it out.
  - >-
    cd ~/rbm-sweep/source && ../venv/bin/python -m pip install --quiet --constraint constraints.txt
    --extra-index-url https://download.pytorch.org/whl/cpu '.[cluster]'
  # The commands below, and the scripts of `ray submit`, take their PATH from ~/.bashrc.
  - grep -qs rbm-sweep/venv ~/.bashrc || echo 'PATH=~/rbm-sweep/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []  # Ray's default commands would install another version of boto3

# `start_ray start` is `ray start`, with time limits that a busy machine can meet.
head_start_ray_commands:
  - ray stop
  # RBM_SWEEP_RUNS is where sweep folders go. The bucket must exist.
  - >-
    ulimit -n 65536; RBM_SWEEP_RUNS='s3://BUCKET/runs?region=REGION' RAY_USAGE_STATS_REPORT_URL=off
    python -P -m sweeps.cluster.start_ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; python -P -m sweeps.cluster.start_ray start --address=$RAY_HEAD_IP:6379
