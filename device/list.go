package device

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/hal"
)

// List returns the devices of the driver that a URI names, with the URI's
// options applied. Those that cannot be opened say why. If there are none at
// all, the error does. [driver.Names] lists the drivers.
func List(ctx context.Context, uri string) ([]hal.Listing, error) {
	parsed, drv, err := resolve(uri)
	if err == nil {
		var listings []hal.Listing
		if listings, err = drv.Devices(ctx, parsed); err == nil {
			return listings, nil
		}
	}
	return nil, fmt.Errorf("list %s: %w", uri, err)
}

// Diagnose examines what the device at a URI depends on, and then tries to open
// it. The device is usable if the last finding is not a problem. The error is
// for a URI that names no driver.
func Diagnose(ctx context.Context, uri string) ([]hal.Finding, error) {
	parsed, drv, err := resolve(uri)
	if err != nil {
		return nil, fmt.Errorf("diagnose %s: %w", uri, err)
	}
	var findings []hal.Finding
	if diagnoser, ok := drv.(hal.Diagnoser); ok {
		findings = diagnoser.Diagnose(ctx, parsed)
	}
	verdict := hal.Finding{Severity: hal.SeverityOK, Subject: uri}
	d, err := OpenDriver(ctx, drv, parsed)
	if err == nil {
		verdict.Detail, err = "opens as "+d.String(), d.Close()
	}
	if err != nil {
		verdict.Severity, verdict.Detail, verdict.Remedy = hal.SeverityProblem, err.Error(), "mend what this error and the problems before it name"
	}
	return append(findings, verdict), nil
}
