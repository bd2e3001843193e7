package device

import (
	"github.com/gohal/gohal/hal"
)

// Ledger returns what the device has counted so far of the things that cost a GPU time. It
// includes all work that the caller has seen end, and waits for none. It needs [hal.CapLedger].
func (d *Device) Ledger() (hal.Ledger, error) {
	if err := d.acquire(); err != nil {
		return hal.Ledger{}, failed("ledger", err)
	}
	defer d.core.Release()
	if err := d.core.Info.Require(hal.CapLedger); err != nil {
		return hal.Ledger{}, failed("ledger", err)
	}
	keeper, _ := hal.Extension[hal.LedgerKeeper](d.core.HAL)
	return keeper.Ledger(), nil
}
