package amdgpu

import "github.com/gohal/gohal/hal"

// Ledger implements [hal.LedgerKeeper]. The other counts are known only below the kernel driver.
func (d *device) Ledger() hal.Ledger { return hal.Ledger{BusReads: int64(d.BusReads())} }
