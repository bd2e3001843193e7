package decode

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads LLVM's text of an instruction.

// listedOperand is an operand in that text.
type listedOperand struct {
	Operand              // Literal for any integer
	number         int64 // the integer
	count          int   // of registers
	neg, abs, sext bool
	high           bool // the upper half of a register
}

var namedOperands = map[string]Operand{
	"off": None, "null": Null, "m0": M0, "vcc": VCC, "vcc_lo": VCC, "vcc_hi": VCC + 1,
	"exec": Exec, "exec_lo": Exec, "exec_hi": Exec + 1,
	"flat_scratch": FlatScratch, "flat_scratch_lo": FlatScratch, "flat_scratch_hi": FlatScratch + 1,
	"xnack_mask": FlatScratch + 2, "xnack_mask_lo": FlatScratch + 2, "xnack_mask_hi": FlatScratch + 3,
	"src_shared_base": SharedBase, "src_shared_limit": SharedLimit, "src_private_base": PrivateBase, "src_private_limit": PrivateLimit,
	"src_pops_exiting_wave_id": PrivateLimit + 1, "src_vccz": VCCZ, "src_execz": ExecZ, "src_scc": SCC, "src_lds_direct": SCC + 1,
	"0.5": FloatFirst, "-0.5": FloatFirst + 1, "1.0": FloatFirst + 2, "-1.0": FloatFirst + 3, "2.0": FloatFirst + 4,
	"-2.0": FloatFirst + 5, "4.0": FloatFirst + 6, "-4.0": FloatFirst + 7, "0.15915494": FloatLast, "0.15915494309189532": FloatLast,
}

var (
	numberedRegister = regexp.MustCompile(`^(s|ttmp|v|a)\[?(\d+)(?::(\d+)\])?(\.[lh])?$`)
	firstRegister    = map[string]Operand{"s": 0, "ttmp": TTMP0, "v": V0, "a": A0}
)

func parseOperand(text string) (o listedOperand, ok bool) {
	if o.Operand, ok = namedOperands[text]; ok {
		o.count = 1 + count(slices.Contains([]string{"vcc", "exec", "flat_scratch", "xnack_mask"}, text))
		return o, true
	}
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return listedOperand{Operand: Literal, number: n}, true
	}
	if m := numberedRegister.FindStringSubmatch(text); m != nil {
		n, err := strconv.Atoi(m[2])
		last, _ := strconv.Atoi(m[3])
		return listedOperand{Operand: firstRegister[m[1]] + Operand(n), count: max(last-n, 0) + 1, high: m[4] == ".h"}, err == nil
	}
	for _, prefix := range []string{"-", "neg(", "|", "sext("} {
		if inner, found := strings.CutPrefix(text, prefix); found {
			o, ok = parseOperand(strings.TrimRight(inner, ")|"))
			o.neg, o.abs, o.sext = o.neg || prefix == "-" || prefix == "neg(", o.abs || prefix == "|", o.sext || prefix == "sext("
			return o, ok
		}
	}
	return o, false
}

// parseListed splits an instruction's text into its operands, and its modifiers by their names.
func parseListed(text string) (operands []listedOperand, modifiers map[string]string) {
	modifiers = map[string]string{}
	for _, word := range strings.Fields(text)[1:] {
		word = strings.TrimSuffix(word, ",")
		if o, ok := parseOperand(word); ok {
			operands = append(operands, o)
			continue
		}
		name, value, hasValue := strings.Cut(word, ":")
		if !hasValue {
			value = "1"
		}
		modifiers[name] = value
	}
	return operands, modifiers
}

// modifierWords holds the words that a modifier can have for a value, in the order of their numbers.
var modifierWords = [][]string{
	{"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"},
	{"UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"},
	{"SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"},
}

// parseValue reads a modifier's value. The elements of a list have the given width in bits.
func parseValue(text string, width int) (value int64, elements int, ok bool) {
	if list, isList := strings.CutPrefix(text, "["); isList {
		for element := range strings.SplitSeq(strings.TrimSuffix(list, "]"), ",") {
			n, err := strconv.ParseInt(element, 0, 64)
			if err != nil {
				return 0, 0, false
			}
			value, elements = value|n<<(width*elements), elements+1
		}
		return value, elements, true
	}
	for _, words := range modifierWords {
		if i := slices.Index(words, text); i >= 0 {
			return int64(i), 0, true
		}
	}
	value, err := strconv.ParseInt(text, 0, 64)
	return value, 0, err == nil
}
