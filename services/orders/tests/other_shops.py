"""One small order in the layout of each of several shops."""

ETSY = """\
Sale Date,Item Name,Buyer,Quantity,Price,Coupon Code,Discount Amount,Shipping Discount,\
Order Shipping,Order Sales Tax,Item Total,Currency,Transaction ID,Order ID,VAT Paid by Buyer
03/24/21,Scarf,noor,2,15.00,SPRING,5.00,0.00,4.00,0,30,USD,901,77,0
03/24/21,Hat,noor,1,20.00,,0,0,0,0,20,USD,902,77,0
"""
AMAZON = """\
order-id\torder-item-id\tbuyer-email\tsku\tproduct-name\tquantity-purchased\tcurrency\titem-price\t\
item-tax\tshipping-price\tshipping-tax\titem-promotion-discount\tship-promotion-discount
7-1\t1\tjo@example.com\tC\tCup\t2\tUSD\t18.00\t1.20\t3.00\t0.30\t-2.00\t-1.00
7-1\t2\tjo@example.com\tP\tPot\t1\tUSD\t30.00\t2.40\t3.00\t0.30\t0.00\t-1.00
"""
EBAY = """\
Sales Record Number,Order Number,Buyer Username,Item Number,Item Title,Quantity,Sold For,\
Shipping And Handling,eBay Collected Tax,Total Price,Sale Date
101,12-3,jo,,,3,$48.00,$5.00,$3.00,$56.00,Mar-24-21
101,12-3,jo,555,Cup,2,$9.00,,,,Mar-24-21
101,12-3,jo,556,Pot,1,$30.00,,,,Mar-24-21
"""
SQUARESPACE = """\
Order ID,Email,Financial Status,Fulfillment Status,Currency,Subtotal,Shipping,Taxes,\
Amount Refunded,Total,Discount Code,Discount Amount,Lineitem quantity,Lineitem name,Lineitem price
00012,jo@example.com,PAID,fulfilled,USD,50.00,5.00,3.60,4.00,53.60,TEN,5.00,2,Cup,10.00
00012,jo@example.com,,,,,,,,,,,1,Pot,30.00
"""
BIGCOMMERCE = """\
Order ID,Customer ID,Order Status,Subtotal (ex tax),Tax Total,Shipping Cost (ex tax),\
Coupon Value,Order Total (inc tax),Product Qty,Product Name,Product Unit Price
100,7,Shipped,50.00,3.60,7.00,5.00,55.60,2,Cup,10.00
100,7,Shipped,50.00,3.60,7.00,5.00,55.60,1,Pot,30.00
"""
MAGENTO = """\
increment_id,customer_email,status,name,sku,qty_ordered,price,discount_percent,discount_amount,\
tax_amount,row_total,amount_refunded
0001,jo@example.com,complete,Cup,C,2.0000,10.0000,10.0000,2.0000,1.4400,20.0000,0.0000
0001,jo@example.com,complete,Pot,P,1.0000,30.0000,0.0000,0.0000,2.4000,30.0000,6.0000
"""
WIX = """\
Order number,Contact email,Item,Qty,Price,Payment status,Shipping rate,Total tax,Discount,Total,\
Currency,Refunded amount,Net amount,Fulfillment status
10001,jo@example.com,Cup,2,10.00,Paid,6.50,3.60,5.00,55.10,USD,0.00,55.10,Fulfilled
10001,jo@example.com,Pot,1,30.00,Paid,6.50,3.60,5.00,55.10,USD,0.00,55.10,Fulfilled
"""
ADVANCED_ORDER_EXPORT = """\
Order Number,Order Status,Email (Billing),City (Billing),City (Shipping),Cart Discount Amount,\
Cart Discount Amount(inc. tax),Order Subtotal Amount,Order Shipping Amount,Order Refund Amount,\
Order Total Amount,Order Total Tax Amount,SKU,Item #,Item Name,Quantity (- Refund),Item Cost
31,Completed,jo@example.com,Reno,Salem,2,2.16,50,5,0,56.84,3.84,C,1,Cup,2,9
31,Completed,jo@example.com,Reno,Salem,2,2.16,50,5,0,56.84,3.84,P,2,Pot,1,30
"""
ONE_ROW_PER_ITEM = """\
order_id,status,shipping_total,fee_total,tax_total,discount_total,order_total,refunded_total,\
customer_id,item_id,item_name,item_quantity,item_subtotal,item_total,item_total_tax
31,completed,5,1,3.84,2,57.84,-4,7,801,Cup,2,20,18,1.44
31,completed,5,1,3.84,2,57.84,-4,7,802,Pot,1,30,30,2.40
"""
