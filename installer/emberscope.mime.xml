<?xml version="1.0" encoding="UTF-8"?>
<!-- The desktop entry and the AppStream data list every type in this file.
     Extensions that other programs share, such as .bin, .h5, .json, .pb, .pkl and .zip, are claimed by content or not at all. -->
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-burnpack">
    <comment>Burnpack model</comment>
    <icon name="emberscope"/>
    <magic priority="60">
      <match type="string" offset="0" value="NRUB"/>
    </magic>
    <glob pattern="*.bpk"/>
  </mime-type>
  <mime-type type="application/x-burn-record">
    <comment>Burn record</comment>
    <icon name="emberscope"/>
    <magic priority="60">
      <!-- MessagePack, bincode and JSON all start with metadata that names the recorder. -->
      <match type="string" offset="1" value="\250metadata">
        <match type="string" offset="16:96" value="burn_core::record::"/>
      </match>
      <match type="string" offset="0" value="\003f">
        <match type="string" offset="4:32" value="burn_core::record::"/>
      </match>
      <match type="string" offset="1" value="half::">
        <match type="string" offset="16:48" value="burn_core::record::"/>
      </match>
      <match type="string" offset="0" value="{">
        <match type="string" offset="1:8" value="&quot;metadata&quot;">
          <match type="string" offset="16:128" value="burn_core::record::"/>
        </match>
      </match>
    </magic>
    <glob pattern="*.mpk"/>
  </mime-type>
  <mime-type type="application/x-burn-record+gzip">
    <comment>Compressed Burn record</comment>
    <icon name="emberscope"/>
    <sub-class-of type="application/gzip"/>
    <glob pattern="*.mpk.gz"/>
  </mime-type>
  <mime-type type="application/x-safetensors">
    <comment>safetensors model</comment>
    <icon name="emberscope"/>
    <magic priority="40">
      <!-- The header's length in 64 bits, and then the header. -->
      <match type="string" offset="4" value="\000\000\000\000{&quot;">
        <match type="string" offset="10:256" value="&quot;dtype&quot;"/>
        <match type="string" offset="10" value="__metadata__"/>
      </match>
    </magic>
    <glob pattern="*.safetensors"/>
  </mime-type>
  <mime-type type="application/x-pytorch">
    <comment>PyTorch model</comment>
    <icon name="emberscope"/>
    <magic priority="70">
      <match type="string" offset="0" value="PK\003\004">
        <match type="string" offset="30:128" value="/data.pkl"/>
      </match>
    </magic>
    <magic priority="60">
      <match type="string" offset="2:11" value="\212\012\154\374\234\106\371\040\152\250\120\031"/>
    </magic>
    <glob pattern="*.pt"/>
    <glob pattern="*.pth"/>
    <glob pattern="*.ckpt"/>
  </mime-type>
  <mime-type type="application/x-pytorch-export">
    <comment>Exported PyTorch program</comment>
    <sub-class-of type="application/zip"/>
    <icon name="emberscope"/>
    <glob pattern="*.pt2"/>
  </mime-type>
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <icon name="emberscope"/>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="application/x-tflite">
    <comment>TFLite model</comment>
    <icon name="emberscope"/>
    <magic priority="60">
      <match type="string" offset="4" value="TFL3"/>
    </magic>
    <glob pattern="*.tflite"/>
  </mime-type>
  <mime-type type="application/x-gguf">
    <comment>GGUF model</comment>
    <icon name="emberscope"/>
    <magic priority="60">
      <match type="string" offset="0" value="GGUF"/>
    </magic>
    <glob pattern="*.gguf"/>
  </mime-type>
  <mime-type type="application/x-npy">
    <comment>NumPy array</comment>
    <icon name="emberscope"/>
    <magic priority="60">
      <match type="string" offset="0" value="\223NUMPY"/>
    </magic>
    <glob pattern="*.npy"/>
  </mime-type>
  <mime-type type="application/x-npz">
    <comment>NumPy archive</comment>
    <icon name="emberscope"/>
    <sub-class-of type="application/zip"/>
    <glob pattern="*.npz"/>
  </mime-type>
  <mime-type type="application/x-carton">
    <comment>Carton package</comment>
    <icon name="emberscope"/>
    <sub-class-of type="application/zip"/>
    <magic priority="70">
      <match type="string" offset="0" value="PK\003\004">
        <match type="string" offset="30" value="carton.toml"/>
      </match>
    </magic>
    <glob pattern="*.carton"/>
  </mime-type>
  <mime-type type="application/x-pytorch-distcp">
    <comment>PyTorch distributed checkpoint</comment>
    <icon name="emberscope"/>
    <glob pattern="*.distcp"/>
  </mime-type>
  <mime-type type="application/x-keras">
    <comment>Keras model</comment>
    <icon name="emberscope"/>
    <sub-class-of type="application/zip"/>
    <glob pattern="*.keras"/>
  </mime-type>
  <mime-type type="application/x-keras-weights">
    <comment>Keras weights</comment>
    <icon name="emberscope"/>
    <sub-class-of type="application/x-hdf"/>
    <glob pattern="*.weights.h5"/>
  </mime-type>
  <mime-type type="application/x-nemo">
    <comment>NeMo model</comment>
    <icon name="emberscope"/>
    <sub-class-of type="application/x-tar"/>
    <glob pattern="*.nemo"/>
  </mime-type>
</mime-info>
