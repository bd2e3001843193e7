package vgpu

import (
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim/cp"
)

var _ hsa.LoanWatcher = (*runtime)(nil)

// WatchLoan implements [hsa.LoanWatcher].
func (r *runtime) WatchLoan(loan hsa.Loan) (end func()) {
	return r.machine.AddServiceMemory(cp.ServiceRange{Addr: loan.Address, Size: loan.Size, Shared: loan.Shared})
}
