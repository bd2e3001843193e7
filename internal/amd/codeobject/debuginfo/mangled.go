package debuginfo

import (
	"strconv"
	"strings"
)

// mangled is what is left to read of a C++ name, in the Itanium ABI's mangling. Only the common
// forms are understood. At any other the reader fails, and reads nothing more.
type mangled struct {
	rest   string
	failed bool
	// templateArgs are those of the latest list that was read.
	templateArgs []Param
}

// maxMangled bounds a name that is read, and so the depth of the recursion.
const maxMangled = 4096

var builtinTypes = map[byte]Param{
	's': {Type: "short", Class: Integer}, 't': {Type: "unsigned short", Class: Integer},
	'i': {Type: "int", Class: Integer}, 'j': {Type: "unsigned int", Class: Integer},
	'l': {Type: "long", Class: Integer}, 'm': {Type: "unsigned long", Class: Integer},
	'x': {Type: "long long", Class: Integer}, 'y': {Type: "unsigned long long", Class: Integer},
	'f': {Type: "float", Class: Float}, 'd': {Type: "double", Class: Float},
	'a': {}, 'b': {}, 'c': {}, 'h': {}, 'n': {}, 'o': {}, 'v': {},
}

// plainName returns a function's own name, without its scopes and types, or else the symbol as it is.
func plainName(symbol string) string {
	if name, _, m := readFunction(symbol); !m.failed {
		return name
	}
	return symbol
}

// MangledParams returns the types of a function's parameters, or nil if its symbol does not give them.
func MangledParams(symbol string) (params []Param) {
	_, isTemplate, m := readFunction(symbol)
	args := m.templateArgs
	if isTemplate {
		m.readType(args) // of the result
	}
	for m.rest != "" && m.rest != "v" && m.rest[0] != '.' {
		params = append(params, m.readType(args))
	}
	if m.failed {
		return nil
	}
	return params
}

func readFunction(symbol string) (name string, isTemplate bool, m *mangled) {
	m = &mangled{rest: symbol}
	if !m.take("_Z") || len(symbol) > maxMangled {
		m.fail()
	}
	name, isTemplate = m.readName(nil)
	return name, isTemplate, m
}

func (m *mangled) fail() { m.rest, m.failed = "", true }

func (m *mangled) take(prefix string) (found bool) {
	m.rest, found = strings.CutPrefix(m.rest, prefix)
	return found
}

// until returns what comes before the next end, and moves past that.
func (m *mangled) until(end string) string {
	before, after, found := strings.Cut(m.rest, end)
	if m.rest = after; !found {
		m.fail()
	}
	return before
}

// readName returns the last part of a name, and whether template arguments follow that.
func (m *mangled) readName(args []Param) (name string, isTemplate bool) {
	nested := m.take("N")
	for nested && m.take("K") {
	}
	for !m.failed {
		m.take("L") // It is static.
		if m.take("St") || !m.take("S") {
			name = m.readIdentifier()
		} else {
			m.skipSubstitution()
		}
		if isTemplate = m.take("I"); isTemplate {
			m.templateArgs = m.readTemplateArgs(args)
		}
		if !nested || m.take("E") {
			break
		}
	}
	return name, isTemplate
}

// skipSubstitution skips a reference to an earlier type or scope. What it refers to stays unknown.
func (m *mangled) skipSubstitution() {
	if strings.Trim(m.until("_"), "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		m.fail()
	}
}

func (m *mangled) readIdentifier() string {
	after := strings.TrimLeft(m.rest, "0123456789")
	length, err := strconv.Atoi(m.rest[:len(m.rest)-len(after)])
	if err != nil || length > len(after) {
		m.fail()
		return ""
	}
	m.rest = after[length:]
	return after[:length]
}

func (m *mangled) readTemplateArgs(outer []Param) (args []Param) {
	for !m.failed && !m.take("E") {
		if m.take("L") { // a constant
			m.readType(outer)
			m.until("E")
			args = append(args, Param{})
		} else {
			args = append(args, m.readType(outer))
		}
	}
	return args
}

// readType reads a type, which may be one of the function's template arguments.
func (m *mangled) readType(args []Param) Param {
	switch {
	case m.rest == "":
		m.fail()
	case m.take("K"), m.take("V"), m.take("r"):
		return m.readType(args)
	case m.take("P"), m.take("R"):
		m.readType(args)
	case m.take("U"): // an address space
		m.readIdentifier()
		m.readType(args)
	case m.take("Dv"), m.take("A"): // a vector or an array, with its length
		m.until("_")
		m.readType(args)
	case m.take("Dh"), m.take("DF16_"), m.take("DF16b"):
	case m.take("T"):
		return m.readTemplateParam(args)
	default:
		if builtin, ok := builtinTypes[m.rest[0]]; ok {
			m.rest = m.rest[1:]
			return builtin
		}
		m.readName(args)
	}
	return Param{}
}

// readTemplateParam reads the rest of T_, which is the first argument, of T0_, which is the second, and so on.
func (m *mangled) readTemplateParam(args []Param) Param {
	index := uint64(0)
	if digits := m.until("_"); digits != "" {
		n, err := strconv.ParseUint(digits, 10, 16)
		if index = n + 1; err != nil {
			m.fail()
		}
	}
	if index >= uint64(len(args)) {
		return Param{}
	}
	return args[index]
}
