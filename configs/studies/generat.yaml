# Does Table 3 of the GenerAT paper reproduce? Sized for 2 cores. docs/reproduction.md has what came out.
format: 1
model: distilbert
dataset: sst2
# AdvGLUE is made from this split, so a tenth of the training split serves for validation.
split: validation
defense: generat
out: results/generat-study
set:
  gaa: [true, false]
  ptd: [true, false]
  # For a CPU without bfloat16, add --set mixed_precision=false.
  mixed_precision: true
parts:
  advglue:
    attack: advglue
    examples: 872
  direct:
    attack: [textfooler, deepwordbug]
    examples: 100
