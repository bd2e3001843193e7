package vm

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

func (m *module) checkGlobal(offset uint64, s bytecode.Scalar) error {
	if input.Within(offset, uint64(s.Size()), uint64(len(m.globalBytes))) {
		return nil
	}
	return fmt.Errorf("%w: the global at offset %d ends beyond the module's %d bytes", hal.ErrOutOfRange, offset, len(m.globalBytes))
}

func (m *module) loadIndirect(offset uint64, s bytecode.Scalar) (uint64, error) {
	if err := m.checkGlobal(offset, s); err != nil {
		return 0, err
	}
	return load(m.globalBytes[offset:], s), nil
}

func (m *module) storeIndirect(offset uint64, s bytecode.Scalar, word uint64) error {
	if err := m.checkGlobal(offset, s); err != nil {
		return err
	}
	store(m.globalBytes[offset:], s, word)
	return nil
}

func (m *module) noGlobalRef(index uint64) error {
	return fmt.Errorf("%w: the program names global ref %d of %d", hal.ErrOutOfRange, index, len(m.globalRefs))
}

// loadRef leaves the global null if the register is marked as a move.
func (m *module) loadRef(index uint64, t bytecode.Type, f *frame, to bytecode.Register) error {
	if index >= uint64(len(m.globalRefs)) {
		return m.noGlobalRef(index)
	}
	if err := checkType(m.globalRefs[index], t); err != nil {
		return err
	}
	f.setRef(to, take(&m.globalRefs[index], to.IsMove()))
	return nil
}

func (m *module) storeRef(index uint64, t bytecode.Type, f *frame, from bytecode.Register) error {
	if index >= uint64(len(m.globalRefs)) {
		return m.noGlobalRef(index)
	}
	if err := checkType(f.ref(from), t); err != nil {
		return err
	}
	replace(&m.globalRefs[index], f.takeRef(from))
	return nil
}
