/** Where the dashboard listens if it can. A page that was left open goes on sending its token there. */
export const DASHBOARD_PORT = 7420;
