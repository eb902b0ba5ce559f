#!/bin/sh
export TP=2
docker run --rm --gpus all --ipc=host -p 8000:8000 \
    -e HF_TOKEN \
    -v ~/.cache/huggingface:/root/.cache/huggingface \
    vllm/vllm-openai:v0.10.2 \
    --model meta-llama/Llama-3.1-8B-Instruct \
    --tensor-parallel-size $TP \
    --max-model-len 32k \
    --kv-cache-dtype fp8 \
    --kv-cache-memory-bytes 4G \
    --api-key "$API_KEY" > server.log 2>&1 &
