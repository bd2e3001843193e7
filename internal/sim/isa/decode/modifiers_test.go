package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// ignoredModifiers are the hints for caches that an Inst does not keep, a bit that only
// later chips heed, and the two fields that LLVM lists by symbols.
var ignoredModifiers = []string{"slc", "dlc", "nt", "nv", "scale_offset", "th", "format"}

// dppControls holds the first value of DPP's control field for each of its kinds.
var dppControls = map[string]int64{
	"quad_perm": 0, "row_shl": 0x100, "row_shr": 0x110, "row_ror": 0x120, "row_share": 0x150, "row_newbcast": 0x150, "row_xmask": 0x160,
	"wave_shl": 0x12f, "wave_rol": 0x133, "wave_shr": 0x137, "wave_ror": 0x13b, "row_mirror": 0x13f, "row_half_mirror": 0x140,
}

// synonyms gives one name to each field that LLVM has several for.
var synonyms = map[string]string{"sc0": "glc", "scc": "sc1", "index_key": "op_sel", "neg": "blgp"}

func number(flag bool) int64 {
	if flag {
		return 1
	}
	return 0
}

// decodedModifiers returns an instruction's modifiers by LLVM's names.
func decodedModifiers(in *Inst) map[string]int64 {
	m := map[string]int64{
		"clamp": number(in.Clamp), "omod": int64(in.OutputScale), "op_sel": int64(in.OpSel),
		"glc": number(in.GLC), "sc1": number(in.SC1), "scope": int64(in.Scope), "lds": number(in.ToLDS),
		"gds": number(in.GDS), "tfe": number(in.TFE), "idxen": number(in.Indexed), "offen": number(in.Offset),
		"cbsz": int64(in.Matrix.CBSZ), "abid": int64(in.Matrix.ABID), "blgp": int64(in.Matrix.BLGP),
	}
	if in.Format >= DS {
		m["offset"] = int64(in.Imm)
	}
	if in.Format == VOP3P {
		m["neg_lo"], m["neg_hi"] = int64(in.Neg), int64(in.NegHi)
	}
	if in.Format == VOP3PX2 { // each scale's byte is spread over two modifiers
		a, b := int64(in.Matrix.ScaleByte[0]), int64(in.Matrix.ScaleByte[1])
		m["op_sel"], m["op_sel_hi"] = a&1|b&1<<1, a>>1|b&2
		m["abid"] ^= 1 // which says that the instruction is scaled
	}
	if strings.HasPrefix(in.Name, "v_bitop3") { // its truth table takes the place of three modifiers
		m["bitop3"], m["omod"] = int64(in.Neg|in.Abs<<3|in.OutputScale<<6), 0
	}
	if strings.HasPrefix(in.Name, "v_permlane") && strings.Contains(in.Name, "swap") {
		m["fi"], m["bound_ctrl"], m["op_sel"] = int64(in.OpSel&1), int64(in.OpSel>>1), 0
	}
	if s := in.SDWA; s != nil {
		m["src0_sel"], m["src1_sel"], m["dst_sel"], m["dst_unused"] = int64(s.Src[0]), int64(s.Src[1]), int64(s.Dst), int64(s.Unused)
		if in.Format == VOPC {
			delete(m, "dst_sel")
		}
	}
	if dpp := in.DPP; dpp != nil {
		m["dpp"], m["fi"] = int64(dpp.Control), number(dpp.FetchInactive)
		if !dpp.Eight {
			m["row_mask"], m["bank_mask"], m["bound_ctrl"] = int64(dpp.RowMask), int64(dpp.BankMask), number(dpp.ZeroInvalid)
		}
	}
	return m
}

// differingModifiers describes each modifier that an instruction does not have as listed. One that is not listed must be 0.
func differingModifiers(in *Inst, operands []listedOperand, listed map[string]string) (differences []string) {
	got, want := decodedModifiers(in), map[string]int64{}
	if in.Format == VOP3P && len(operands) > 0 { // the mixed-precision instructions show these on their sources
		for i, o := range operands[1:] {
			want["neg_lo"] |= number(o.neg) << i
			want["neg_hi"] |= number(o.abs) << i
		}
	}
	for name, text := range listed {
		value, elements, ok := parseValue(text, max(1, map[string]int{"quad_perm": 2, "dpp8": 3}[name]))
		base, isControl := dppControls[name]
		switch {
		case slices.Contains(ignoredModifiers, name):
		case strings.HasPrefix(text, "swizzle("):
			delete(got, name)
		case !ok:
			differences = append(differences, "cannot read "+name)
		case isControl, name == "dpp8":
			want["dpp"] = base + value
		case name == "row_bcast":
			want["dpp"] = 0x142 + value/16
		case name == "mul", name == "div":
			want["omod"] = map[string]int64{"mul2": 1, "mul4": 2, "div2": 3}[name+text]
		case name == "offset0", name == "offset1":
			want["offset"] |= value << (8 * number(name == "offset1"))
		case name == "offset" && in.Format == SMEM:
			want[name], got[name] = value, int64(in.Imm)
		case name == "op_sel" && in.Format == VOP3 && in.Dst != None && !strings.HasPrefix(in.Name, "v_permlane"):
			// The last element is the result's, however many sources there are.
			last := int64(1) << (elements - 1)
			want[name] = value&^last | 8*number(value&last != 0)
		case name == "op_sel_hi" && in.Format == VOP3P:
			want[name], got[name] = value, int64(in.OpSelHi)&(1<<elements-1)
		case synonyms[name] != "":
			want[synonyms[name]] = value
		default:
			want[name] = value
		}
	}
	if in.Op.Has(optable.ToLDS) { // its name says so
		want["lds"] = got["lds"]
	}
	names := maps.Clone(got)
	maps.Copy(names, want)
	for name := range names {
		if got[name] != want[name] {
			differences = append(differences, fmt.Sprintf("%s is %d, not %d", name, got[name], want[name]))
		}
	}
	return differences
}
