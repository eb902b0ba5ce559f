"""kvatlas's names for the errors with which the releases of vLLM after 0.10.2 refuse to start."""

REFUSALS = {
    "flag_rejected": r"^exit: SystemExit: 2",
    "not_enough_memory": (
        r"\((?P<needed_gib>[\d.]+) GiB KV cache is needed(.*length is (?P<longest>\d+))?"
        r"|No available memory for the cache|Cannot auto-fit"
    ),
    "too_few_state_blocks": r"exceeds available Mamba cache",
    "batch_too_small": r"max_tokens_per_mm_item|align mode, block_size|long_prefill_token_threshold >= ",
    "max_model_len_too_large": r"greater than the derived max_model_len",
    "heads_not_divisible_by_tp": r"Total number of attention heads",
    "mamba_groups_not_divisible_by_tp": r"num_groups must equal 1",
    "pcp_unsupported": r"^(?!.*(GQA/MQA|model KV heads)).*(PCP|prefill context par|[Pp]refill.[Cc]ontext(?!_kv))",
    "dcp_unsupported": (
        r"dcp_size|^\w+: \w+: (DCP|Decode Context Par)|[Dd]ecode.context.parallel|"
        r"LatentAttention does not support context"
    ),
    "backend_unsupported": (
        r"FlashAttention does not support \w+ kv-cache|"
        r"^get_attn_backend_cls|not supported by the Triton (attention|MLA) backend|nvfp4 requires sm"
        r"|No valid MLA prefill backend|ROCM_OCTAVE (does not support|kernels need)"
        r"|SM90 currently crashes|Diff-KV configuration"
        r"|Inkling2 KV cache dtype|SWA cache supports bfloat16|SparseImpl currently supports|Flash MLA requires Hopper"
        r"|Unlimited-OCR(: unsupported att|-2 supports|-2 .* KV dtype)|needs the TRITON_ATTN|the Nemotron DLM"
        r"|no valid sparse MLA backend|batch_invariant mode|CAKE needs an SM100|--mamba-prefill-backend \w+ requires"
        r"|FlexAttention does not support kv sharing|QSA QAT NVFP4 KV cache requires"
        r"|SM120 requires the packed fp8_ds_mla"
    ),
    "block_size_unsupported": (
        r"must be a multiple of 16|No common block size|cannot be split into|Aligned KV cache bl"
        r"|^cdiv: ZeroDivisionError|^_get_kv_cache_groups_uniform_groups|divisible by cp_kv_cache_interleave"
        r"|There is a bug in FlashInfer block_size"
        r"|flex_attn_kv_block_size must be"
    ),
    "not_divisible_by_tp": (
        r"\d is not divisible by|AssertionError: assert.*(heads|tp_size|world_size) %|% \S*tp_size|modulo by zero"
        r"|KV heads replication is not"
    ),
    "layout_unsupported": r"^resolve_kv_cache_layout|^_merge_supported_layouts|^validate_kv_cache_layout",
    "hybrid_manager_required": (
        r"^unify_hybrid_kv_cache_specs|^_promote_local_kv_cache_specs|^get_attn_backends_for_group: KeyError"
    ),
    "page_sizes_differ": r"^unify_kv_cache_spec_page_size|^get_kv_cache_groups|^page_size_bytes: AssertionError",
    "pipeline_unsupported": (
        r"unavailable on this PP stage|no attribute 'drafter'|Pipeline parallelism is not supported"
        r"|does not support (\w+ with )?pipeline parallelism|pipeline parallelism only in AR"
        r"|requires pipeline_parallel_size=1|enable_prefill_hold cannot be combined with pipeline|DSpark requires PP1"
        r"|^validate_kv_sharing_target"
    ),
    "dtype_unsupported": (
        r"not support float16|not supported for quantization method|fp8_e5m2 kv-cache is not|only supports fp8 kv"
        r"|identifiable full-attention layers|is incompatible with dtype="
        r"|nvfp4 KV cache is not supported|modelopt is not supported for the current GPU|mxfp4_mla stores only"
        r"|assert self.kv_cache_spec.dtype == self.model_config.dtype"
        r"|Unknown TurboQuant cache dtype: 'auto'"
    ),
    "state_dtype_unsupported": r"fp32 state for|recurrent state supports only|ssm-cache-dtype (\w+ )?(is|requires) ",
    "flags_conflict": (
        r"Disabling sliding window is not|without speculative model|Mamba with speculative|Number of experts in the"
        r"|max_num_batched_tokens \(|Fail to determine whether the layout|Chunked prefill is required"
        r"|ForCausalLM' object has no attribute 'model'"
        r"|max_model_len must be a positive integer|Unsupported speculative method|Field 'sliding_window' expected int"
        r"|^set_aux_hidden_state_layers: KeyError"
        r"|^__init__: TypeError: unsupported operand type.s. for .: 'NoneType' and 'int'"
        r"|not support EAGLE3 interface|3 is only supported for|the same vocabulary size|draft_tensor_parallel_size"
        r"|for custom proposer|Pass a matching method|max_num_scheduled_tokens is set to"
        r"|does not support (KV transfer|speculative decoding|--disable-hybrid)|only transferred by"
        r"|no classic-MTP draft|ZAYA1 supports only|Cohere DSpark (width|target)"
        r"|Chunked MM input is required|with PYTORCH_CUDA_ALLOC_CONF|to use EPLB|EPLB requires|Elastic EP"
        r"|Microbatching currently|dual batch overlap"
        r"|Runner V1 has been removed|V2 has not yet supported|explicitly enabled but|Fast prefill optimization"
        r"|AuxOutput Connector|return-routed-experts|long_prefill_token_threshold \(|You can pass `--convert"
        r"|data_parallel_size_local|enable_extensible_kv_cache: |Stochastic rounding for Mamba cache requires"
        r"|Value ?[Ee]rror.*(Re(play|cover)SSM|-replayssm|prefix_cache_retention_interval|enable_prefill_hold)"
        r"|--all2all-timeout-seconds needs|Model Runner V[12] does not|[Aa]sync.scheduling"
        r"|but one step fits only|sets the sliding-window KV|conflicts with enable_lora|a P/D prefill instance"
        r"|SpeculativeConfig.*Unexpected keyword|SchedulerConfig.*input_value=-"
    ),
    "model_unsupported": (
        r"Model architectures .* are not supported|is not supported anymore"
        r"|does not dispatch through the Transformers|position_ids not found in the forward"
        r"|Sliding window for some but all|has no vision tower|Dense Ergo models|unsupported baseten_modeling"
        r"|'Mamba2Config' object has no attribute 'num_attention_heads'"
        r"|^get_rope: KeyError"
    ),
}
