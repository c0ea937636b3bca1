// The plugin's command-line options.

#ifndef MATLOWER_CC_PLUGIN_FLAGS_H_
#define MATLOWER_CC_PLUGIN_FLAGS_H_

#include "cc/pipeline/options.h"

namespace matlower {

// Reads -matlower-NAME for each of the pipeline's options, and the two options
// of LLVM's own pass that change what a program means: -matrix-default-layout
// and -matrix-allow-contract.
Options OptionsFromCommandLine();

}  // namespace matlower

#endif  // MATLOWER_CC_PLUGIN_FLAGS_H_
