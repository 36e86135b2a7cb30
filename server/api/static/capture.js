// Runs on the audio thread, and hands the microphone's samples to the page untouched.

const BLOCK_S = 0.04;
const QUANTUM_SAMPLES = 128;

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    block = new Float32Array(QUANTUM_SAMPLES * Math.round((BLOCK_S * sampleRate) / QUANTUM_SAMPLES));
    filled = 0;

    process([[samples]]) {
      if (!samples) return true;
      this.block.set(samples, this.filled);
      this.filled = (this.filled + samples.length) % this.block.length;
      if (!this.filled) this.port.postMessage(this.block);
      return true;
    }
  },
);
