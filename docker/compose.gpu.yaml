# Gives the worker this machine's NVIDIA GPUs. It has not been run. Use it with one worker:
#
#   RBM_SWEEP_TORCH=gpu docker compose -f docker/compose.yaml -f docker/compose.gpu.yaml up --build -d
services:
  ray-worker:
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
